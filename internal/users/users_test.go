package users

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/autoetcd/autoetcd/internal/model"
)

const sample = `rootPasswordFile: root
users:
  - name: apisix
    passwordFile: apisix
    readWrite: [/apisix]
    read: [/shared/, /a]
  - name: 007
`

var sampleUsers = model.DeclaredUsers{RootPassword: "hunter2", Complete: true, Users: []model.DeclaredUser{
	{Name: "007"}, {Name: "apisix", Password: "two words", Read: []string{"/a", "/shared/"}, ReadWrite: []string{"/apisix"}},
}}

func save(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func withPasswords(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"root": "\xff\xfeh\x00u\x00n\x00t\x00e\x00r\x002\x00\r\x00\n\x00", "apisix": "two words\n  \n",
		"empty": "\n", "spaced": "hunter2 \n", "lines": "hunter2\nhunter3", "long": strings.Repeat("hunter2", 11),
	} {
		save(t, dir, name, content)
	}
	return dir
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	dir := withPasswords(t)
	for _, text := range []string{
		sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "  \r\n\r\n"), "---\n# who\n" + sample + "---\n",
		strings.NewReplacer("readWrite", "READWRITE", "rootPasswordFile", "rootpasswordfile", "name", "Name").Replace(sample),
	} {
		if got, err := (Settings{File: save(t, dir, "users.yaml", text)}).Read(); err != nil || !reflect.DeepEqual(got, sampleUsers) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestAMistakeIsNamedAndNoPasswordShown(t *testing.T) {
	dir := withPasswords(t)
	for text, want := range map[string]string{
		"# nothing":                             "it is empty",
		"hunter2":                               "line 1: settings belong here",
		"users: [{name: a, password: hunter2}]": `"password" is no setting`,
		"users: [{name: a, password:hunter2}]":  `"password" is no setting`,
		"rootPasswordFile: hunter2":             "line 1: the file cannot be read: no such file",
		"rootPasswordFile:":                     "one value belongs here",
		"rootPasswordFile: empty":               "is empty",
		"rootPasswordFile: spaced":              "ends with a space",
		"rootPasswordFile: lines":               "not one line",
		"rootPasswordFile: long":                "longer than 72",
		"users: []\nUsers: []":                  "line 2: users is given twice",
		"users: []\n---\nusers: []":             "more than one document",
		"users: [{name: a}, {name: a}]":         "declared twice",
		"users: [{name: root}]":                 "rootPasswordFile",
		"users: [{read: [/a]}]":                 "has no name",
		"users: [{name: a, read: /a}]":          "a list belongs here",
		"users:\n- name: a\n  read:\n  -\n":     "line 4: one value belongs here",
		"users:\n\t- name: a":                   "indent with spaces",
	} {
		_, err := Settings{File: save(t, dir, "users.yaml", text)}.Read()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	if _, err := (Settings{File: save(t, dir, "users.yaml", sample), RootPassword: "other"}).Read(); err == nil || !strings.Contains(err.Error(), "given twice") {
		t.Errorf("two passwords for root give %v", err)
	}
}

func TestOnlyAFileThatIsGoodAndAtRestTakesEffect(t *testing.T) {
	dir := withPasswords(t)
	source := Follow(Settings{File: save(t, dir, "users.yaml", sample)}, "default")
	first := source.Current()
	for _, text := range []string{"users: [", "users: [", strings.TrimSuffix(sample, "  - name: 007\n"), sample, sample} {
		save(t, dir, "users.yaml", text)
		changed := source.Poll()
		if now := source.Current(); changed || now.Digest != first.Digest || !reflect.DeepEqual(now.DeclaredUsers, sampleUsers) || (now.Problem != nil) != (text == "users: [") {
			t.Fatalf("%q gives %+v", text, now)
		}
	}
	save(t, dir, "apisix", "changed")
	if source.Poll() || !source.Poll() || source.Current().Digest == first.Digest || source.Current().Password("apisix") != "changed" {
		t.Errorf("a new password gives %+v", source.Current())
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("users: [&a {name: a, read: &p [\"\"]}, {name: b, readWrite: *p}]\n---\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		declared, err := parse(content, CheckPassword)
		for i, user := range declared.Users {
			if err == nil && (user.Name == "" || user.Name == model.Root || i > 0 && declared.Users[i-1].Name >= user.Name) {
				t.Errorf("the users are %+v", declared.Users)
			}
		}
	})
}
