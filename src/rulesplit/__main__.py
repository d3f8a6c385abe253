from rulesplit.cli import main

main()
