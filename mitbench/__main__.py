from mitbench.cli import main

main()
