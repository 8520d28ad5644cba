from spkframe.cli import main

main()
