"""Serves an OpenAPI document over stdio, with FastMCP's defaults."""

import json
import sys
from pathlib import Path

from fastmcp import FastMCP

FastMCP.from_openapi(json.loads(Path(sys.argv[1]).read_bytes())).run(show_banner=False)
