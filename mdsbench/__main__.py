import sys

from mdsbench.cli import main

sys.exit(main())
