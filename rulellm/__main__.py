"""``python -m rulellm``."""

from rulellm.cli import main

raise SystemExit(main())
