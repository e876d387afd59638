package state

import "os"

// Private is a file for one child to read, which may hold secrets.
type Private struct {
	file  *os.File
	named bool
}

// File is the descriptor that the child must inherit.
func (p *Private) File() *os.File { return p.file }

// Close discards the file.
func (p *Private) Close() {
	_ = p.file.Close() // it is being thrown away
	if p.named {
		_ = os.Remove(p.file.Name())
	}
}
