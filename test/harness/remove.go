package harness

// RemoveMember runs `member remove` through a host.
func RemoveMember(through *Host, target string) Result {
	return through.Admin("member", "remove", target, "--yes")
}
