from explorer.plugins import Files

DIALECT = Files("PixOps.td", "meanings.py")
PATTERNS = Files("PixPatterns.td")
