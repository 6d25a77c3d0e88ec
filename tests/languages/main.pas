{$mode objfpc}{$H+}
program main;

uses cthreads;

var
  count, sum: int64;

function work(unused: pointer): ptrint;
var
  i: longint;
begin
  for i := 1 to count do
    sum := sum + length(stringofchar('x', 40000));
  result := 0;
end;

begin
  readln(count);
  waitforthreadterminate(beginthread(@work), 0);
  writeln(sum);
  writeln(stderr, 'finished');
end.
