"""What every layer needs: errors, config, the workspace folder, its database, text and time."""
