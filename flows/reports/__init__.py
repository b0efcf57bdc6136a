"""Reports: each is one self-contained HTML page, drawn from its JSON twin."""
