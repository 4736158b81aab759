"""The capture core behind an HTTP server, for programs in any language. It needs the extra `proxy`."""
