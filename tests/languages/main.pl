use strict;
use warnings;
use threads;

my $count = <STDIN>;
my $thread = threads->create(sub {
    my $sum = 0;
    $sum += length(chr($_ % 128) x 40000) for 1 .. $count;
    return $sum;
});
print $thread->join, "\n";
print STDERR "finished\n";
