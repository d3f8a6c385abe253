"""`rulesplit report`: figures, summaries and the HTML page, drawn from run folders."""
