"""The only code that talks to JavaScript. It imports Pyodide late, so that all of it can be imported on CPython."""
