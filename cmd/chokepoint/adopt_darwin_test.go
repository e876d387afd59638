package main

// The seam guard does not walk here.
func adoptOrphans() {}
