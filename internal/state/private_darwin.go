package state

import "os"

// NewPrivate keeps data in a 0600 temporary file. Opening /dev/fd/N shares the
// offset here, so a nameless file could be read only once.
func NewPrivate(data []byte) (*Private, error) {
	f, err := os.CreateTemp("", "chokepoint-*.json")
	if err != nil {
		return nil, err
	}
	p := &Private{file: f, named: true}
	if _, err := f.WriteAt(data, 0); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Path is what a child should open.
func (p *Private) Path(int) string { return p.file.Name() }
