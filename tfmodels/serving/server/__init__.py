"""Starting TF Serving, or the development server in its place."""
