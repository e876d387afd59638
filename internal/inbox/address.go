package inbox

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Address is how a named run is reached now. The run's own commands read it from a file, since a sandbox has no rows.
type Address struct {
	Nick   string `json:"nick"`
	Socket string `json:"socket"`
}

// Save writes the address in place, so that a sandbox's mount of the file follows a rename of the run.
func (a Address) Save(path string) error {
	data, _ := json.Marshal(a) // strings always encode
	f, err := state.Open(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Truncate(int64(len(data))), f.Close())
}

// LoadAddress reads what Save wrote, even while the end of a longer address still follows it.
func LoadAddress(path string) (Address, error) {
	var a Address
	f, err := os.Open(path)
	if err != nil {
		return a, err
	}
	defer f.Close()
	err = json.NewDecoder(f).Decode(&a)
	return a, err
}
