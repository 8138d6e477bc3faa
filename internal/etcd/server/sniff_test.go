package server

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func frame(write func(*http2.Framer) error) []byte {
	var out bytes.Buffer
	must(0, write(http2.NewFramer(&out, nil)))
	return out.Bytes()
}

func request(fields ...string) []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for field := range slices.Chunk(append([]string{":method", "POST", ":path", "/"}, fields...), 2) {
		must(0, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
	}
	return frame(func(f *http2.Framer) error {
		return f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true})
	})
}

var (
	opening = append([]byte(http2.ClientPreface), frame(func(f *http2.Framer) error { return f.WriteSettings() })...)
	ack     = frame((*http2.Framer).WriteSettingsAck)
	ping    = frame(func(f *http2.Framer) error { return f.WritePing(false, [8]byte{}) })
	call    = request("content-type", "application/grpc+proto")
	page    = request()
	proxied = request("content-type", "application/grpc", "x-forwarded-proto", "https")
)

func TestSniff(t *testing.T) {
	for name, c := range map[string]struct {
		sent, read [][]byte
		isHTTP     bool
	}{
		"gRPC":                      {[][]byte{ack, call, ping}, [][]byte{call}, false},
		"gRPC that does not wait":   {[][]byte{call, ack}, [][]byte{call}, false},
		"gRPC that pings when idle": {[][]byte{ack, ping, page}, [][]byte{ping}, false},
		"idle in mid-frame":         {[][]byte{call[:12]}, [][]byte{call[:12]}, false},
		"HTTP":                      {[][]byte{ack, page, ping}, [][]byte{page}, true},
		"HTTP that does not wait":   {[][]byte{page, ping, ack, ack}, [][]byte{page, ping}, true},
		"a proxy":                   {[][]byte{ack, proxied}, [][]byte{proxied}, true},
	} {
		read, isHTTP := sniff(bytes.NewReader(slices.Concat(opening, slices.Concat(c.sent...))))
		if isHTTP != c.isHTTP || !bytes.Equal(read, slices.Concat(opening, slices.Concat(c.read...))) {
			t.Errorf("%s: HTTP %v after %q", name, isHTTP, read)
		}
	}
	if read, _ := sniff(bytes.NewReader(slices.Concat(opening, page, bytes.Repeat(ping, maxSniffed/10)))); len(read) != maxSniffed {
		t.Errorf("it read %d bytes of an endless start", len(read))
	}
}

// FuzzSniff checks that the real server gets every byte but one acknowledgement's.
func FuzzSniff(f *testing.F) {
	f.Add(slices.Concat(opening, ack, call))
	f.Add(slices.Concat(opening, page, ping, ack))
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn := bytes.NewReader(sent)
		read, isHTTP := sniff(conn)
		passed := slices.Concat(read, must(io.ReadAll(conn)))
		if !isHTTP && bytes.Equal(passed, sent) {
			return
		}
		for i := 0; i+len(ack) <= len(sent); i++ {
			if bytes.Equal(passed, slices.Concat(sent[:i], sent[i+len(ack):])) {
				return
			}
		}
		t.Fatalf("%q became %q", sent, passed)
	})
}
