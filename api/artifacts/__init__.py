"""Listing and downloading what a job produced."""
