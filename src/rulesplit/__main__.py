from rulesplit.cli.main import main

main()
