"""What people look at: report.html, its figures, and the overlay video."""
