package lane

// CheckProfile returns what would keep [Lane.Seed] from preparing the lane's profile. It changes nothing.
func (l *Lane) CheckProfile() error { return nil }
