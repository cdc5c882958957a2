//! The Merkle tree of RFC 9162, section 2.1.

use linesman_core::Digest;

/// A full subtree: the `index`th run of 2^`level` leaves.
pub type Subtree = (u8, u64);

pub fn leaf_hash(leaf: &[u8]) -> Digest {
    Digest::of_parts(&[&[0], leaf])
}

fn node_hash(left: &Digest, right: &Digest) -> Digest {
    Digest::of_parts(&[&[1], &left.0, &right.0])
}

/// The full subtrees that make up a run of leaves, largest first. They are all that an append needs.
#[derive(Debug, Clone, Default)]
pub struct Frontier {
    size: u64,
    hashes: Vec<Digest>,
}

impl Frontier {
    /// Loads the run of `size` leaves from `start`, which the tree's shape aligns.
    pub fn load<E>(start: u64, size: u64, stored: &impl Fn(Subtree) -> Result<Digest, E>) -> Result<Self, E> {
        let (mut hashes, mut next) = (Vec::new(), start);
        for level in (0..64u8).rev().filter(|level| size >> level & 1 == 1) {
            hashes.push(stored((level, next >> level))?);
            next += 1 << level;
        }
        Ok(Self { size, hashes })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Adds a leaf, and returns each subtree that it completes.
    pub fn push(&mut self, leaf_hash: Digest) -> Vec<(Subtree, Digest)> {
        let (mut level, mut index, mut hash) = (0, self.size, leaf_hash);
        let mut completed = vec![((level, index), hash)];
        while index & 1 == 1
            && let Some(left) = self.hashes.pop()
        {
            (level, index, hash) = (level + 1, index >> 1, node_hash(&left, &hash));
            completed.push(((level, index), hash));
        }
        self.hashes.push(hash);
        self.size += 1;
        completed
    }

    pub fn root(&self) -> Digest {
        let joined = self.hashes.iter().rev().copied().reduce(|right, left| node_hash(&left, &right));
        joined.unwrap_or_else(|| Digest::of([]))
    }
}

/// The runs of leaves whose hashes prove leaf `index`, as (start, size), nearest first.
fn siblings(index: u64, size: u64) -> Vec<(u64, u64)> {
    let (mut start, mut size, mut runs) = (0, size, Vec::new());
    while size > 1 {
        let left = 1 << (size - 1).ilog2();
        if index < start + left {
            runs.push((start + left, size - left));
            size = left;
        } else {
            runs.push((start, left));
            (start, size) = (start + left, size - left);
        }
    }
    runs.reverse();
    runs
}

pub fn prove<E>(index: u64, size: u64, stored: &impl Fn(Subtree) -> Result<Digest, E>) -> Result<Vec<Digest>, E> {
    siblings(index, size).into_iter().map(|(start, size)| Ok(Frontier::load(start, size, stored)?.root())).collect()
}

pub fn proves(proof: &[Digest], leaf_hash: Digest, index: u64, size: u64, root: &Digest) -> bool {
    let runs = siblings(index, size);
    let climb = |hash: Digest, (&(start, _), sibling): (&(u64, u64), &Digest)| {
        if start < index { node_hash(sibling, &hash) } else { node_hash(&hash, sibling) }
    };
    index < size && runs.len() == proof.len() && runs.iter().zip(proof).fold(leaf_hash, climb) == *root
}

/// The runs whose hashes prove that the first `old` leaves are among `size`, nearest first. Only the first may be one
/// that lies wholly within both trees, and it is left out if it is the whole old tree.
fn consistency_runs(old: u64, size: u64) -> Vec<(u64, u64)> {
    let (mut start, mut size, mut runs) = (0, size, Vec::new());
    while start + size > old {
        let left = 1 << (size - 1).ilog2();
        if old <= start + left {
            runs.push((start + left, size - left));
            size = left;
        } else {
            runs.push((start, left));
            (start, size) = (start + left, size - left);
        }
    }
    runs.extend((start > 0).then_some((start, size)));
    runs.reverse();
    runs
}

pub fn prove_consistency<E>(
    old: u64,
    size: u64,
    stored: &impl Fn(Subtree) -> Result<Digest, E>,
) -> Result<Vec<Digest>, E> {
    let runs = if (1..size).contains(&old) { consistency_runs(old, size) } else { Vec::new() };
    runs.into_iter().map(|(start, size)| Ok(Frontier::load(start, size, stored)?.root())).collect()
}

pub fn is_consistent(proof: &[Digest], (old, old_root): (u64, &Digest), (size, root): (u64, &Digest)) -> bool {
    if !(1..size).contains(&old) {
        return old == 0 || (old == size && old_root == root);
    }
    let runs = consistency_runs(old, size);
    let mut steps = runs.iter().zip(proof);
    let seed = if old.is_power_of_two() { Some(old_root) } else { steps.next().map(|(_, hash)| hash) };
    let Some(seed) = seed.filter(|_| runs.len() == proof.len()) else { return false };
    let climb = |(before, after): (Digest, Digest), (&(start, _), hash): (&(u64, u64), &Digest)| match start < old {
        true => (node_hash(hash, &before), node_hash(hash, &after)),
        false => (before, node_hash(&after, hash)),
    };
    steps.fold((*seed, *seed), climb) == (*old_root, *root)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use ct_merkle::mem_backed_tree::MemoryBackedTree;

    use super::*;

    #[test]
    fn roots_and_proofs_agree_with_an_independent_implementation() {
        let mut theirs = MemoryBackedTree::<sha2::Sha256, Vec<u8>>::new();
        let (mut ours, mut nodes) = (Frontier::default(), HashMap::new());
        assert_eq!(ours.root().0[..], theirs.root().as_bytes()[..]);
        for size in 1..=35u64 {
            theirs.push(vec![size as u8]);
            nodes.extend(ours.push(leaf_hash(&[size as u8])));
            let stored = |subtree: Subtree| nodes.get(&subtree).copied().ok_or(subtree);
            let root = ours.root();
            assert_eq!(root.0[..], theirs.root().as_bytes()[..]);
            assert_eq!(Frontier::load(0, size, &stored).unwrap().root(), root);
            for index in 0..size {
                let proof = prove(index, size, &stored).unwrap();
                let bytes: Vec<u8> = proof.iter().flat_map(|hash| hash.0).collect();
                assert_eq!(bytes, theirs.prove_inclusion(index as usize).as_bytes());
                let leaf = leaf_hash(&[index as u8 + 1]);
                assert!(proves(&proof, leaf, index, size, &root));
                assert!(!proves(&proof, leaf, index + 1, size, &root));
                assert!(!proves(&proof, leaf_hash(b"other"), index, size, &root));

                let (old, old_root) = (index + 1, Frontier::load(0, index + 1, &stored).unwrap().root());
                let proof = prove_consistency(old, size, &stored).unwrap();
                let bytes: Vec<u8> = proof.iter().flat_map(|hash| hash.0).collect();
                assert_eq!(bytes, theirs.prove_consistency((size - old) as usize).as_bytes());
                assert!(is_consistent(&proof, (old, &old_root), (size, &root)));
                assert!(!is_consistent(&proof, (old, &leaf_hash(b"other")), (size, &root)));
                assert!(!is_consistent(&proof, (old, &old_root), (size, &leaf_hash(b"other"))));
            }
        }
    }
}
