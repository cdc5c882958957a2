//! One call of a tool, as the tool gets it.

use super::arguments::Arguments;
use super::seat::Seat;
use crate::case::Case;

pub(crate) struct Call<'a> {
    pub case: &'a Case,
    pub seat: &'a Seat,
    pub arguments: Arguments,
    /// The tokens that the result may take.
    pub room: usize,
}
