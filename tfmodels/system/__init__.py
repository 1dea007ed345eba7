"""What the operating system is asked for: whole files and locks, forks, a quiet start, and progress bars."""
