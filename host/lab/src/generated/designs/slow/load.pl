# The traffic of a network that may be slow, and what slows it. All but `try` go on in the background.
# Only perl-base is used, whose clock ticks a hundred times a second.
use strict;
use warnings;
use Fcntl;
use POSIX ();
use Socket;

use constant { BULK => 150_000, ROUNDS => 12, SLOW => 1, PATIENCE => 3, PACKET => 17, SOL_PACKET => 263 };
$SIG{PIPE} = $SIG{CHLD} = 'IGNORE';

sub now { (POSIX::times())[0] / POSIX::sysconf(POSIX::_SC_CLK_TCK()) }
sub pause { select undef, undef, undef, $_[0] }
sub endpoint { pack_sockaddr_in($_[1], inet_aton($_[0])) }

sub detach {
    exit if fork;
    POSIX::setsid();
    open $_, '>', '/dev/null' or die for \*STDOUT, \*STDERR;
}

sub take {
    my ($socket, $left) = @_;
    $left -= sysread($socket, my $data, $left) || return 0 while $left;
    return 1;
}

sub start_connection {
    socket my $socket, AF_INET, SOCK_STREAM, 0 or die "no socket: $!\n";
    fcntl $socket, F_SETFL, O_NONBLOCK;
    connect $socket, endpoint(@_);
    return $socket;
}

# serve PORT: answers some bytes one at a time, and then a large message with another.
sub serve {
    socket my $listener, AF_INET, SOCK_STREAM, 0 or die "no socket: $!\n";
    bind $listener, endpoint('0.0.0.0', $_[0]) and listen $listener, 512 or die "cannot listen: $!\n";
    detach;
    open my $file, '>', '/run/service.pid' or die;
    print $file $$;
    close $file;
    while (1) {
        accept my $client, $listener or next;
        next if fork // 1;
        close $listener;
        take($client, 1) && syswrite $client, 'x' or exit for 1 .. ROUNDS;
        take($client, BULK) and syswrite $client, 'x' x BULK;
        exit;
    }
}

# try ADDRESS PORT: prints `works`, `slow` or `down`. The best of three counts, since a busy machine only adds time.
sub try {
    my $verdict = 'down';
    for (1 .. 3) {
        my $start = now;
        my $is_done = eval {
            local $SIG{ALRM} = sub { die "late\n" };
            alarm PATIENCE;
            socket my $socket, AF_INET, SOCK_STREAM, 0 or die;
            connect $socket, endpoint(@_) or die;
            $verdict = 'slow';
            syswrite $socket, 'x' and take($socket, 1) or die for 1 .. ROUNDS;
            syswrite $socket, 'x' x BULK and take($socket, BULK);
        };
        alarm 0;
        return print "works\n" if $is_done && now() - $start < SLOW;
    }
    print "$verdict\n";
}

# hold ADDRESS PORT: keeps the newest thirty connections that opened, as a busy office does.
sub hold {
    detach;
    my @held;
    while (1) {
        my $socket = start_connection(@_);
        pause 0.3;
        push @held, $socket if getpeername $socket;
        shift @held if @held > 30;
    }
}

# starve ADDRESS PORT: lets the service run for a moment in every few seconds, as a small quota would, while clients come.
sub starve {
    open my $file, '<', '/run/service.pid' or die "no service: $!\n";
    my $service = <$file>;
    detach;
    while (1) {
        kill STOP => $service;
        for (1 .. 20) { start_connection(@_); pause 0.2 }
        kill CONT => $service;
        pause 0.02;
    }
}

# flood ADDRESS MEGABITS: sends datagrams at that rate, from enough sockets that a queue fills before they do.
sub flood {
    my ($address, $megabits) = @_;
    my @sockets = map { socket my $socket, AF_INET, SOCK_DGRAM, 0 or die "no socket: $!\n"; $socket } 1 .. 16;
    detach;
    my ($start, $sent) = (now, 0);
    while (1) {
        my $due = (now() - $start) * $megabits * 1e6 / 8 / 1400;
        send $sockets[ $sent++ % @sockets ], 'x' x 1400, MSG_DONTWAIT, endpoint($address, 9) while $sent < $due;
        pause 0.01;
    }
}

sub tap {
    my ($index) = `ip -o link show dev $_[0]` =~ /^(\d+)/ or die "no port $_[0]\n";
    socket my $socket, PACKET, SOCK_RAW, 0 or die "no socket: $!\n";
    # PACKET_VNET_HDR carries an unfinished checksum across, and PACKET_QDISC_BYPASS avoids the redirection.
    setsockopt $socket, SOL_PACKET, $_, 1 or die "no option $_: $!\n" for 15, 20;
    bind $socket, pack 'S n i x12', PACKET, $_[1], $index or die "cannot tap $_[0]: $!\n";
    return $socket;
}

# lag PORT LEAST SPREAD: holds each frame that leaves by the port for so many milliseconds, and up to SPREAD more.
sub lag {
    my ($port, $least, $spread) = @_;
    local $SIG{CHLD} = 'DEFAULT';
    system($_) == 0 or die "$_ failed\n"
        for 'ip link add lag0 up type veth peer name lag1', 'ip link set dev lag1 up arp off',
        'sysctl -qw net.ipv4.conf.lag1.forwarding=0', "tc qdisc replace dev $port root handle 1: htb",
        "tc filter add dev $port parent 1: u32 match u32 0 0 action mirred egress redirect dev lag0";
    my ($in, $out, @held) = (tap('lag1', 3), tap($port, 0));
    detach;
    while (1) {
        vec(my $readable = '', fileno $in, 1) = 1;
        if (select($readable, undef, undef, @held ? 0.005 : undef) > 0 && defined recv $in, my $frame, 65535, 0) {
            @held = sort { $a->[0] <=> $b->[0] } @held, [now() + ($least + ($spread && rand $spread)) / 1000, $frame];
        }
        send $out, (shift @held)->[1], 0 while @held && $held[0][0] <= now;
    }
}

my %commands = (serve => \&serve, try => \&try, hold => \&hold, starve => \&starve, flood => \&flood, lag => \&lag);
my ($command, @arguments) = @ARGV;
$commands{$command}->(@arguments);
