"""Report -> text, HTML and the interactive panel."""
