"""What users can ask for: joins the adapter to algorithms and tasks."""
