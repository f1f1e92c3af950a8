from blindtune.cli import main

main()
