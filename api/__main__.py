from graphtide.cli.main import main

raise SystemExit(main())
