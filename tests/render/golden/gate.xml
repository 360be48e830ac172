<?xml version="1.0" encoding="utf-8"?>
<testsuites name="speedgate" tests="7" failures="2" errors="1" skipped="2">
  <testsuite name="speedgate" tests="7" failures="2" errors="1" skipped="2">
    <testcase classname="speedgate" name="outcome">
      <failure type="broken" message="broken: 1 case gave a wrong result or did not run">broken: 1 case gave a wrong result or did not run
Fix suite/join first: a case that is not right has no speed to judge.
Of the last 11 runs of main itself, this policy would have blocked 1 (1 of them for a slowdown that stayed), and asked to measure 0 again.</failure>
      <system-out>broken: 1 case gave a wrong result or did not run
Fix suite/join first: a case that is not right has no speed to judge.
Of the last 11 runs of main itself, this policy would have blocked 1 (1 of them for a slowdown that stayed), and asked to measure 0 again.</system-out>
    </testcase>
    <testcase classname="suite" name="join">
      <error type="incorrect" message="incorrect">incorrect
differs from stock
must run and be right
speedgate compare 0000011aaaaa 0000012aaaaa --suite bench/suite.py -k suite/join</error>
      <system-out>incorrect
differs from stock
must run and be right
speedgate compare 0000011aaaaa 0000012aaaaa --suite bench/suite.py -k suite/join</system-out>
    </testcase>
    <testcase classname="suite" name="top_k[n=1000]">
      <failure type="regressed" message="regressed: 1.00 ms to 1.50 ms, +49.7% (+48.5% to +50.9%), detectable 5.2%">regressed: 1.00 ms to 1.50 ms, +49.7% (+48.5% to +50.9%), detectable 5.2%
default: threshold 5%
speedgate compare 0000011aaaaa 0000012aaaaa --suite bench/suite.py -k 'suite/top_k[n=1000]'</failure>
      <system-out>regressed: 1.00 ms to 1.50 ms, +49.7% (+48.5% to +50.9%), detectable 5.2%
default: threshold 5%
speedgate compare 0000011aaaaa 0000012aaaaa --suite bench/suite.py -k 'suite/top_k[n=1000]'</system-out>
    </testcase>
    <testcase classname="suite" name="dropped">
      <skipped message="missing" />
      <system-out>missing
default: threshold 5%</system-out>
    </testcase>
    <testcase classname="suite" name="sort">
      <system-out>improved: 250 ms to 125 ms, -50.1% (-50.5% to -49.7%), detectable 5.2%
default: threshold 5%
speedgate compare 0000011aaaaa 0000012aaaaa --suite bench/suite.py -k suite/sort</system-out>
    </testcase>
    <testcase classname="suite" name="added">
      <skipped message="new" />
      <system-out>new
default: threshold 5%
speedgate run bench/suite.py -k suite/added</system-out>
    </testcase>
    <testcase classname="suite" name="parse">
      <system-out>unchanged: 40.0 ms to 40.0 ms, +0.0% (-0.8% to +0.8%), detectable 5.2%
default: threshold 5%
speedgate compare 0000011aaaaa 0000012aaaaa --suite bench/suite.py -k suite/parse</system-out>
    </testcase>
  </testsuite>
</testsuites>
