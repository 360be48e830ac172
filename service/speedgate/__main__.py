from speedgate.cli import main

main()
