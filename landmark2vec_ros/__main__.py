"""`python -m landmark2vec_ros` is the `landmark2vec` command."""

import sys

from .cli.main import main

sys.exit(main())
