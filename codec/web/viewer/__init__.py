"""One self-contained web page that shows a stream stage by stage."""
