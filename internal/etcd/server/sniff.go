package server

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// These sizes are HTTP/2's until a server's settings change them, and ours do not.
const (
	initialFrameSize   = 16 << 10
	initialHeaderTable = 4 << 10
)

// sniff reads the start of an HTTP/2 connection, to which one SETTINGS frame has been
// sent. It returns the bytes for the real server to read, and whether that must be
// net/http. Whatever is idle, broken or too large is left to gRPC.
func sniff(conn io.Reader) (read []byte, isHTTP bool) {
	var seen bytes.Buffer
	source := io.TeeReader(io.LimitReader(conn, maxSniffed), &seen)
	preface := make([]byte, len(http2.ClientPreface))
	if _, err := io.ReadFull(source, preface); err != nil || string(preface) != http2.ClientPreface {
		return seen.Bytes(), false
	}
	frames := http2.NewFramer(nil, source)
	frames.SetMaxReadFrameSize(initialFrameSize)
	frames.ReadMetaHeaders, frames.MaxHeaderListSize = hpack.NewDecoder(initialHeaderTable, nil), maxClientHeader
	// net/http hangs up on an acknowledgement of settings that it did not send, so it
	// gets the connection only once that has come and been taken out. gRPC ignores one.
	for acknowledged := false; !isHTTP || !acknowledged; {
		start := seen.Len()
		frame, err := frames.ReadFrame()
		if err != nil {
			return seen.Bytes(), false
		}
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			if frame.IsAck() && !acknowledged {
				acknowledged = true
				seen.Truncate(start)
			}
		case *http2.PingFrame:
			if !isHTTP { // a gRPC keep-alive, which cannot wait for its answer
				return seen.Bytes(), false
			}
		case *http2.MetaHeadersFrame:
			if isHTTP = isHTTP || needsHTTP(frame.Fields); !isHTTP {
				return seen.Bytes(), false
			}
		}
	}
	return seen.Bytes(), true
}

// needsHTTP judges a connection by its first request. A proxy may mix gRPC with
// other requests on one connection, and only net/http serves both.
func needsHTTP(header []hpack.HeaderField) bool {
	isGRPC := slices.ContainsFunc(header, func(f hpack.HeaderField) bool { return f.Name == "content-type" && isGRPCType(f.Value) })
	return !isGRPC || slices.ContainsFunc(header, func(f hpack.HeaderField) bool {
		return f.Name == "via" || f.Name == "forwarded" || strings.HasPrefix(f.Name, "x-forwarded-")
	})
}

func isGRPCType(contentType string) bool { return strings.HasPrefix(contentType, "application/grpc") }
