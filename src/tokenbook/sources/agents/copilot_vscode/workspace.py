"""The folder that an editor's window had open."""

import posixpath
import re

from msgspec import Struct

from tokenbook.sources.agents.files import path_of
from tokenbook.sources.document import hint


class _Workspace(Struct, gc=False):
    folder: str = ""
    workspace: str = ""  # A file that lists several folders.


def directory_in(workspace_file: str) -> str:
    opened = hint(workspace_file, _Workspace) or _Workspace()
    uri = opened.folder or posixpath.dirname(opened.workspace)
    return path_of(re.sub(r"^[\w+.-]+://[^/]*", "", uri))
