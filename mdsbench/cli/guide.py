"""What a newcomer reads first: the guide by job, and each command's examples."""

import textwrap

_BRIEF_EXAMPLES = 4
"""`--help` shows this many of a command's examples, each a comment and a command."""

GUIDE = """\
mdsbench finds which MDSplus settings read fastest, why, and how sure that is.
What is slow in my site's data? Why can't I read it?
  mdsbench survey --server HOST --tree TREE
  mdsbench doctor --server HOST
Thin or distributed?
  mdsbench run
Why do my signals take so long? What should I change?
  mdsbench run --server HOST --signals signals.csv --shots 190000-190049
  mdsbench advise --server HOST --signals signals.csv --shots 190000-190049
Why is this program slow? Who is loading my server?
  mdsbench record -- python fetch.py
  mdsbench watch --server-host HOST
Should I apply these sysctls?
  mdsbench run --archive DIR --link 1gbit@40ms --profile default,my.conf
How many clients can my server take? And before acquisition suffers?
  mdsbench run --server HOST --workload raw --mode thin --clients 1,4,16,32
  mdsbench run operations --deadline 50ms
Will the upgrade be slower? Did it get slower? Which night did it change?
  mdsbench run upgrade --client-mdsplus OLD,NEW --server-mdsplus OLD,NEW
  mdsbench compare before.json after.json
  mdsbench history nights/
To show someone: `mdsbench report FILE`. For the rest: `mdsbench --help`.
"""

EXAMPLES = {
    "survey": """
        # The newest shots of a tree, with nothing installed on the server
        mdsbench survey --server HOST --tree TREE
        # Trees in a folder here, as a collaborator 40 ms away would read them
        mdsbench survey --archive /data/trees --link 1gbit@40ms
        # Every node that is safe to read, as a list for --signals
        mdsbench survey --server HOST --tree TREE --format csv > signals.csv
    """,
    "run": """
        # Thin against distributed clients, on a network simulated on this machine
        mdsbench run
        # Your own signals, from your own server
        mdsbench run --server HOST --signals signals.csv --shots 1000-1049
        # The reads of a program that you have recorded, by 1 and by 8 clients
        mdsbench run --replay fetch.mdsrec --clients 1,8
        # Your sysctls against the present ones, on a link with a 40 ms round trip
        mdsbench run --archive DIR --link 1gbit@40ms --profile default,my.conf
        # Two installations of MDSplus, the present one first, at both ends
        mdsbench run upgrade --client-mdsplus OLD,NEW --server-mdsplus OLD,NEW
        # What a run would ask of a server, without contacting it
        mdsbench run --server HOST --workload raw --clients 1,4,16 --dry-run
        # A segment every 100 ms, written beside 4 readers and beside 16
        mdsbench run --writers 1 --samples 25000 --write-every 100ms --clients 4,16
        # Go on after an interruption
        mdsbench run --resume result.json
    """,
    "record": """
        # Where a script's time goes, and what to change in it
        mdsbench record -- python fetch.py 190000
        # Any program will do. Keep the recording under a name of your own
        mdsbench record --output nightly.mdsrec -- matlab -batch nightly
    """,
    "watch": """
        # On the server: who is doing what to it now
        mdsbench watch
        # The same from a desk, with nothing installed there
        mdsbench watch --server-host HOST
        # A whole day, saved for `report` to chart
        mdsbench watch --duration 24h --output day.json
        # Who logged in, and how often, in the past
        mdsbench watch /var/log/mdsplus/mdsipd/access
    """,
    "show": """
        # Every table of a result
        mdsbench show result.json --details
        # Its figures, for a spreadsheet
        mdsbench show result.json --format csv
    """,
    "compare": """
        # Two runs of one command, before and after a change
        mdsbench compare before.json after.json
        # Let a slowdown of up to 10% pass
        mdsbench compare before.json after.json --threshold 10%
        # A run against many earlier nights, with their own noise
        mdsbench compare nights/ tonight.json
    """,
    "history": """
        # Each case's trend, and the nights on which it changed
        mdsbench history nights/
        # The same for the runs that pytest-benchmark saved
        mdsbench history .benchmarks/
        # A page with a chart of each case
        mdsbench history nights/ --format html > nights.html
    """,
    "report": """
        # Write result.html
        mdsbench report result.json
        # One page for a result, a recording and a folder of nights
        mdsbench report upgrade.json fetch.mdsrec nights/ --output site.html
    """,
    "advise": """
        # Search for a faster way to read your signals
        mdsbench advise --server HOST --signals signals.csv --shots 1000-1049
        # Measure what each fix would save a program that you have recorded
        mdsbench advise --replay fetch.mdsrec
        # Search on a simulated long link, for one minute
        mdsbench advise --link 1gbit@40ms --budget 1m
        # Predict a result on another link, without measuring
        mdsbench advise --from result.json --link 10gbit@80ms
    """,
    "trees": """
        # Write the test trees where your mdsip can serve them
        mdsbench trees build /data/mdsbench
        # Check them
        mdsbench trees verify /data/mdsbench
    """,
    "trees build": """
        # Arrays of 8 MB, as in the study
        mdsbench trees build /data/mdsbench
        # Arrays of 1 MB that do not compress
        mdsbench trees build /data/mdsbench --samples 250000 --data incompressible
    """,
    "trees verify": """
        # Check the trees after a copy
        mdsbench trees verify /data/mdsbench
    """,
    "trees scratch": """
        # On the server, prepare the one folder that writers may use
        mdsbench trees scratch /data/mdsbench-scratch
    """,
    "serve": """
        # Serve the test trees to this machine only
        mdsbench serve
        # Serve them to one network
        mdsbench serve --listen 0.0.0.0:8000 --allow 192.0.2.0/24
        # Let writers write too
        mdsbench serve --scratch /data/mdsbench-scratch
    """,
    "tuning": """
        # What your file would change on this host
        mdsbench tuning diff my.conf
        # Try it for half an hour
        mdsbench tuning apply my.conf --for 30m
        # Undo it sooner
        mdsbench tuning restore
    """,
    "tuning list": """
        # The names that --profile takes
        mdsbench tuning list
    """,
    "tuning show": """
        # Check a file for mistakes
        mdsbench tuning show my.conf
        # Print a profile as a file for /etc/sysctl.d
        mdsbench tuning show 10g --format sysctl
    """,
    "tuning diff": """
        # What your file would change on this host
        mdsbench tuning diff my.conf
        # How it differs from ESnet's advice
        mdsbench tuning diff my.conf esnet
    """,
    "tuning status": """
        # See whether a profile is still applied
        mdsbench tuning status
    """,
    "tuning apply": """
        # Try a profile for half an hour
        mdsbench tuning apply esnet --for 30m
    """,
    "tuning sudoers": """
        # Let alice apply two profiles
        mdsbench tuning sudoers esnet 10g --user alice
    """,
    "tuning restore": """
        # Undo `tuning apply`, or a run that was killed
        mdsbench tuning restore
    """,
    "doctor": """
        # Check this machine
        mdsbench doctor
        # Check that your server answers, and that its users do not share a tree
        mdsbench doctor --server HOST
        # Check that your shots can be read
        mdsbench doctor --server HOST --signals signals.csv --shots 1000-1049
        # Check the hosts that are to run the clients
        mdsbench doctor --server HOST --hosts node1,node2
        # Also audit how the server is run: its cap, flags, log and tree paths
        mdsbench doctor --server HOST --server-host HOST
    """,
    "completion": """
        # For bash; add this line to ~/.bashrc
        eval "$(mdsbench completion bash)"
        # For zsh; add this line to ~/.zshrc, after compinit
        eval "$(mdsbench completion zsh)"
        # For tcsh; source this file in ~/.tcshrc
        mdsbench completion tcsh > ~/.mdsbench.tcsh
    """,
}


def describe(command: str, summary: str, is_brief: bool) -> str:
    """The opening of a command's help: what the command does, then its examples."""
    lines = textwrap.dedent(EXAMPLES[command]).strip().splitlines()
    examples = "\n  ".join(lines[: 2 * _BRIEF_EXAMPLES] if is_brief else lines)
    return f"{summary[0].upper()}{summary[1:]}.\n\nexamples:\n  {examples}"
