"""``python -m irlkit``."""

from irlkit.cli.main import main

raise SystemExit(main())
