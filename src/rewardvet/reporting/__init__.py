"""Results as pages, shown in HTML, in the terminal or as Markdown."""
