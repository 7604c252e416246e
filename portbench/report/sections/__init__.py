"""The sections of a report. Each turns the evidence into findings, figures and tables."""
