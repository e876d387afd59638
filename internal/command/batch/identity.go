package batch

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strconv"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// identifier gives the tasks of one file their identities.
type identifier struct {
	dir   string
	twins map[string]int
	// digests caches the digest of each file that tasks name, so that each is read once.
	digests map[string]string
}

func newIdentifier() *identifier {
	dir, _ := os.Getwd()
	return &identifier{dir: dir, twins: map[string]int{}, digests: map[string]string{}}
}

// next identifies the next task. Its place in the file does not count, but
// identical tasks are told apart by their order.
func (id *identifier) next(req job.Request) string {
	work := id.work(req)
	id.twins[work]++
	return work + "-" + strconv.Itoa(id.twins[work])
}

// work digests a request, the files that it names and the folder that it is run from.
func (id *identifier) work(req job.Request) string {
	data := req.Work()
	for _, path := range req.WorkFiles() {
		data = append(data, id.fileDigest(path)...)
	}
	data = append(data, id.dir...)
	return digest(data)[:32]
}

// homeFiles digests the files that a request names with ~. It is "" if there are none.
func (id *identifier) homeFiles(req job.Request, env envvar.Env) string {
	var sums []byte
	for _, path := range req.WorkFiles() {
		if expanded := env.Expand(path); expanded != path {
			sums = append(sums, id.fileDigest(expanded)...)
		}
	}

	if len(sums) == 0 {
		return ""
	}
	return digest(sums)[:32]
}

// fileDigest returns the digest of a file or of a folder's SKILL.md, and "" for anything else.
func (id *identifier) fileDigest(path string) string {
	if sum, known := id.digests[path]; known {
		return sum
	}

	sum := ""
	for _, file := range files.Regular(path, path+"/SKILL.md") {
		content, _ := os.ReadFile(file) // the policy gate has read it, within its limit
		sum = digest(content)
	}
	id.digests[path] = sum
	return sum
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
