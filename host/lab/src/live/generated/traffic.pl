# All the traffic of a generated lab: its servers, its clients and its witnesses. Each line of input gets a line back.
#
# One process holds both ends of every connection, and the kernel forwards a packet while it is being sent. So a busy
# machine slows this down, but cannot make a working flow time out. Where a process forwards, the patience
# must be longer. Only perl-base is used.
use strict;
use warnings;
use Fcntl;
use Socket qw(:DEFAULT inet_pton pack_sockaddr_in6);

use constant { LARGE => 4000, NETLINK => 16, ROUTE_GROUPS => 0x440, TCP => 6, UDP => 17 };
my ($setns, $patience) = map { 0 + $_ } @ARGV;
$| = 1;
$SIG{PIPE} = 'IGNORE';

my (%spaces, %readers, %writers, %accepted, %witnesses, @watched);

sub open_socket {
    my ($node, $domain, $type, $protocol) = @_;
    $spaces{$node} //= do {
        open my $file, '<', "/run/lab/pids/$node" or die "no node $node: $!\n";
        open my $space, '<', '/proc/' . (0 + <$file>) . '/ns/net' or die "cannot find $node: $!\n";
        $space;
    };
    syscall($setns, fileno $spaces{$node}, 0) == 0 or die "cannot enter $node: $!\n";
    socket my $socket, $domain, $type, $protocol or die "cannot open a socket on $node: $!\n";
    fcntl $socket, F_SETFL, O_NONBLOCK;
    return $socket;
}

sub domain { $_[0] =~ /:/ ? AF_INET6 : AF_INET }
sub bytes { inet_pton(domain($_[0]), $_[0]) }
sub endpoint { domain($_[0]) == AF_INET ? pack_sockaddr_in($_[1], bytes($_[0])) : pack_sockaddr_in6($_[1], bytes($_[0])) }
sub icmp { $_[0] == AF_INET ? 1 : 58 }
sub header_length { $_[0] == AF_INET ? 20 : 40 }

sub checksum {
    my $sum = unpack '%32n*', "$_[0]\0";
    $sum = ($sum >> 16) + ($sum & 0xffff) while $sum >> 16;
    return pack 'n', ~$sum & 0xffff;
}

sub echo_request {
    my ($domain, $mark, $length) = @_;
    my $message = pack "C x3 a4 x@{[$length - 8]}", $domain == AF_INET ? 8 : 128, $mark;
    substr $message, 2, 2, checksum($message) if $domain == AF_INET;
    return $message;
}

# The next message on a raw socket, without the header that IPv4 leaves on it.
sub receive {
    my ($socket, $domain) = @_;
    defined recv $socket, my $packet, 65535, 0 or return;
    return $domain == AF_INET ? substr $packet, 4 * (15 & ord $packet) : $packet;
}

sub is_echo_reply { ord($_[0]) == ($_[1] == AF_INET ? 0 : 129) }
sub when_readable { $readers{ fileno $_[0] } = [@_] }

# With a reset, which leaves no state behind.
sub discard {
    my $number = fileno($_[0]) // return;
    delete $_->{$number} for \%readers, \%writers, \%accepted;
    setsockopt $_[0], SOL_SOCKET, SO_LINGER, pack 'ii', 1, 0;
    close $_[0];
}

# Serves whatever is ready, and returns whether anything was.
sub turn {
    my ($timeout) = @_;
    my ($readable, $writable) = ('', '');
    vec($readable, $_, 1) = 1 for keys %readers;
    vec($writable, $_, 1) = 1 for keys %writers;
    select($readable, $writable, undef, $timeout) > 0 or return 0;
    my @ready = (
        (map { delete $writers{$_} } grep { vec $writable, $_, 1 } keys %writers),
        (map { $readers{$_} } grep { vec $readable, $_, 1 } keys %readers),
    );
    $_->[1]->() for @ready;
    return 1;
}

# listen NODE ADDRESS PORT: answers one byte with one, a second with a large message, and a large one with a byte.
# The server's goes first, since a client that has learned of a narrow path asks for smaller packets from then on.
sub listen_on {
    my ($node, $address, $port) = @_;
    my $listener = open_socket($node, domain($address), SOCK_STREAM, 0);
    bind $listener, endpoint($address, $port) and listen $listener, 256 or die "cannot listen on $node: $!\n";
    when_readable $listener, sub {
        while (accept my $client, $listener) {
            fcntl $client, F_SETFL, O_NONBLOCK;
            $accepted{ fileno $client } = $client;
            my $received = 0;
            when_readable $client, sub {
                my $count = sysread $client, my $data, 65535 or return discard $client;
                $received += $count;
                syswrite $client, 'x' if $received == 1 or $received == LARGE + 2;
                syswrite $client, 'x' x LARGE if $received == 2;
            };
        }
    };
    return 'ok';
}

# watch NODE: its routes count in `changes`.
sub watch {
    my $socket = open_socket($_[0], NETLINK, SOCK_RAW, 0);
    bind $socket, pack 'S x2 L L', NETLINK, 0, ROUTE_GROUPS or die "cannot watch $_[0]: $!\n";
    push @watched, $socket;
    return 'ok';
}

# changes: how often a route has changed since this was last asked.
sub changes {
    my $count = 0;
    for my $socket (@watched) { $count++ while defined recv $socket, my $message, 65535, 0 }
    return $count;
}

sub start_connection {
    my ($node, $address, $port, $passed, $open) = @_;
    my $socket = open_socket($node, domain($address), SOCK_STREAM, 0);
    connect $socket, endpoint($address, $port) or $!{EINPROGRESS} or return;
    $open->{$socket} = $socket;
    my $received = 0;
    my $finish = sub { delete $open->{$socket}; discard $socket };
    my $read = sub {
        my $count = sysread $socket, my $data, 65535 or return $finish->();
        $received += $count;
        if ($received == 1) { $passed->[0]++; syswrite $socket, 'x' }
        syswrite $socket, 'x' x LARGE if $received == LARGE + 1;
        if ($received == LARGE + 2) { $passed->[1]++; $finish->() }
    };
    $writers{ fileno $socket } = [$socket, sub { syswrite($socket, 'x') ? when_readable $socket, $read : $finish->() }];
}

sub start_pings {
    my ($node, $address, $tries, $size, $passed, $open) = @_;
    my ($domain, $id) = (domain($address), int rand 65536);
    my $socket = open_socket($node, $domain, SOCK_RAW, icmp($domain));
    $open->{$socket} = $socket;
    my $ping = sub { send $socket, echo_request($domain, pack('nn', $id, $_[0]), $_[1]), 0, endpoint($address, 0) };
    my %answered;
    when_readable $socket, sub {
        while (defined(my $message = receive($socket, $domain))) {
            my ($echoed, $number) = unpack 'x4 nn', $message;
            next if !is_echo_reply($message, $domain) || $echoed != $id || $answered{$number}++;
            $passed->[ $number < $tries ? 0 : 1 ]++;
            $ping->($number + $tries, $size - header_length($domain)) if $number < $tries;
        }
        discard delete $open->{$socket} if $passed->[1] == $tries;
    };
    $ping->($_, 64) for 0 .. $tries - 1;
}

# flows TRIES SIZE NODE,ADDRESS,PORT...: for each flow, how many small and how many large exchanges passed.
# Port 0 is ping, whose large packets have SIZE bytes.
sub flows {
    my ($tries, $size, @flows) = @_;
    my (%open, @passed);
    for (@flows) {
        my ($node, $address, $port) = split /,/;
        push @passed, [0, 0];
        if ($port) { start_connection($node, $address, $port, $passed[-1], \%open) for 1 .. $tries }
        else       { start_pings($node, $address, $tries, $size, $passed[-1], \%open) }
    }
    # A raw socket also hears what is not for it, such as a router's advertisements, so silence may never come.
    my $progress = sub { join ' ', map { @$_ } @passed };
    my ($idle, $seen) = (0, $progress->());
    while (%open && $idle < 200 && turn($patience)) {
        ($idle, $seen) = $seen eq $progress->() ? ($idle + 1, $seen) : (0, $progress->());
    }
    discard $_ for values %open, values %accepted;
    return $progress->();
}

# Whether a node has asked for the address on a link and had no answer.
sub is_unclaimed {
    my ($node, $address) = @_;
    my $socket = open_socket($node, NETLINK, SOCK_RAW, 0);
    send $socket, pack('L S S L L C x11', 28, 30, 0x301, 1, 0, domain($address)), 0;    # RTM_GETNEIGH, as a dump
    while (defined recv $socket, my $messages, 65535, 0) {
        while (length($messages) >= 28) {
            my $message = substr $messages, 0, unpack('L', $messages), '';
            my $state = unpack 'x24 S', $message . "\0" x 8;
            return 1 if $state & 0x21 && index($message, bytes($address), 32) == 32;    # incomplete or failed
        }
    }
    return 0;
}

# packet NODE SOURCE DESTINATION PROTOCOL PORT SIZE WITNESS...: sends one packet that may not be fragmented.
# A raw socket hears a packet only once it has passed its node's input filter.
sub packet {
    my ($node, $source, $destination, $name, $port, $size, @nodes) = @_;
    my $domain = domain($source);
    my $protocol = { tcp => TCP, udp => UDP }->{$name} // icmp($domain);
    my %ears = map { $_ => $witnesses{"$_ $domain $protocol"} //= open_socket($_, $domain, SOCK_RAW, $protocol) } @nodes;
    for my $ear (values %ears) { 1 while defined receive($ear, $domain) }

    my $socket = open_socket($node, $domain, SOCK_RAW, $protocol);
    bind $socket, endpoint($source, 0) or return 'unsent';
    # IP_MTU_DISCOVER or IPV6_MTU_DISCOVER, set to ignore what earlier packets taught; and IPV6_DONTFRAG.
    setsockopt $socket, $$_[0], $$_[1], pack 'i', $$_[2] for $domain == AF_INET ? [0, 10, 3] : ([41, 23, 3], [41, 62, 1]);
    my ($number, $from) = (int rand 2**31, 32768 + int rand 28000);
    my $mark = pack('N', $number) . 'mark';
    my $length = $size ? $size - header_length($domain) : 32;
    my $message =
          $protocol == TCP ? pack('nn N N CC n x4', $from, $port, $number, 0, 0x50, 2, 64240)
        : $protocol == UDP ? pack('nnn x2', $from, $port, $length)
        :                    pack('C x3 nn', $domain == AF_INET ? 8 : 128, $from, 1);
    $message = pack "a$length", $message . $mark;
    my $pseudo = $name eq 'icmp' ? '' : bytes($source) . bytes($destination) . pack 'nn', $protocol, $length;
    substr $message, { tcp => 16, udp => 6, icmp => 2 }->{$name}, 2, checksum($pseudo . $message);
    send $socket, $message, 0, endpoint($destination, 0);

    my ($delivered, $answered);
    for (1 .. 5) {
        for my $witness (@nodes) {
            while (defined(my $heard = receive($ears{$witness}, $domain))) {
                my $is_marked = index($heard, $mark) >= 0;
                my $is_reply =
                      $protocol == TCP ? !$is_marked && grep { unpack('x8 N', $heard) == $number + $_ } 1, $length - 19
                    : $protocol == UDP ? 0
                    :                    $is_marked && is_echo_reply($heard, $domain);
                $answered  ||= $is_reply && $witness eq $node;
                $delivered ||= $is_marked && ($name ne 'icmp' || ord($heard) == ord($message));
            }
        }
        last if $delivered && ($answered || $protocol == UDP);
        select undef, undef, undef, 0.03;
    }
    return $answered ? 'answered' : 'delivered' if $delivered;
    return (grep { is_unclaimed($_, $destination) } @nodes) ? 'unclaimed' : 'lost';
}

my %commands = (listen => \&listen_on, watch => \&watch, changes => \&changes, flows => \&flows, packet => \&packet);
my $input = '';
when_readable \*STDIN, sub { sysread STDIN, $input, 65535, length $input or exit };
while (1) {
    turn(undef);
    while ($input =~ s/^(.*)\n//) {
        my ($command, @arguments) = split ' ', $1;
        print eval { $commands{$command}->(@arguments) } // 'error: ' . $@ =~ s/\n//gr, "\n";
    }
}
