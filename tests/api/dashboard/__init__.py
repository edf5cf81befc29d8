"""The pages in headless Chromium. With SCREENSHOTS=folder, each view is also saved there."""
