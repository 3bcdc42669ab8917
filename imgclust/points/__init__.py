"""Clustering of points in any dimension."""
