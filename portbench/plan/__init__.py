"""From a selection to problems, cases and jobs."""
