package users

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"

	"github.com/autoetcd/autoetcd/internal/model"
	"github.com/autoetcd/autoetcd/internal/sys/files"
)

const (
	maxFileSize = 1 << 20
	// digestRounds makes it slow to guess passwords from the digest, which the other hosts are told.
	digestRounds = 200_000
)

// Settings say where the users are declared. The zero value declares none.
type Settings struct{ File, RootPassword, RootPasswordFile string }

// Read reads the files once.
func (s Settings) Read() (declared model.DeclaredUsers, err error) {
	if s.File != "" {
		if declared, err = readAuthFile(s.File); err != nil {
			return declared, fmt.Errorf("--auth-file %s: %w", s.File, err)
		}
	}
	switch variable := s.RootPassword + s.RootPasswordFile; {
	case variable == "":
	case declared.RootPassword != "" || s.RootPassword != "" && s.RootPasswordFile != "":
		err = errors.New("root's password is given twice; keep one of ETCD_ROOT_PASSWORD, ETCD_ROOT_PASSWORD_FILE and the auth file's rootPasswordFile")
	case s.RootPassword != "":
		if declared.RootPassword, err = CheckPassword(s.RootPassword); err != nil {
			err = fmt.Errorf("ETCD_ROOT_PASSWORD: %w", err)
		}
	default:
		if declared.RootPassword, err = readPassword(s.RootPasswordFile); err != nil {
			err = fmt.Errorf("ETCD_ROOT_PASSWORD_FILE: %w", err)
		}
	}
	return declared, err
}

func readAuthFile(path string) (model.DeclaredUsers, error) {
	content, err := read(path)
	if err != nil {
		return model.DeclaredUsers{}, err
	}
	return parse(content, func(file string) (string, error) {
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(path), file)
		}
		return readPassword(file)
	})
}

func readPassword(path string) (string, error) {
	content, err := read(path)
	if err != nil {
		return "", err
	}
	return CheckPassword(string(files.DecodeText(content)))
}

// read leaves the path out of its errors: people put the password itself where its file belongs.
func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	var content []byte
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxFileSize+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the file cannot be read: %w; check its path and its owner", cause.Err)
	}
	if len(content) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB; check its path")
	}
	return content, err
}

// A Source follows the files. It is safe for concurrent use, but only one goroutine may poll.
type Source struct {
	settings Settings
	salt     string
	// previous is what the last poll read.
	previous model.DeclaredUsers

	mu      sync.Mutex
	current Version
}

// Version is what a Source holds at one time.
type Version struct {
	model.DeclaredUsers
	// Digest is the same on hosts of one cluster that declare the same. It is empty if the files have never been good.
	Digest string
	// Problem is why these may not be the users that the files have now.
	Problem error
}

// Follow reads the files for the first time.
func Follow(settings Settings, cluster string) *Source {
	s := &Source{settings: settings, salt: "autoetcd users of " + cluster}
	s.previous, _ = settings.Read() // the poll has the error too
	s.Poll()
	return s
}

// Current returns the last good version.
func (s *Source) Current() Version {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// Poll reads the files again. A change counts once two polls have seen it, since half a file would delete users.
func (s *Source) Poll() (changed bool) {
	declared, err := s.settings.Read()
	version := s.Current()
	version.Problem = err
	if changed = err == nil && reflect.DeepEqual(declared, s.previous) && !reflect.DeepEqual(declared, version.DeclaredUsers); changed {
		version.DeclaredUsers, version.Digest = declared, s.digest(declared)
	}
	s.previous = declared
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = version
	return changed
}

// digest must stay the same from release to release, or an upgrade would look like a disagreement.
func (s *Source) digest(declared model.DeclaredUsers) string {
	text := fmt.Sprintf("%q %t", declared.RootPassword, declared.Complete)
	for _, u := range declared.Users {
		text += fmt.Sprintf(" %q %q %q %q", u.Name, u.Password, u.Read, u.ReadWrite)
	}
	sum, _ := pbkdf2.Key(sha256.New, text, []byte(s.salt), digestRounds, 16) // fails only for a bad length
	return hex.EncodeToString(sum)
}
