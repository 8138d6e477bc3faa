package v2api

import (
	"fmt"
	"net/http"
)

const (
	codeKeyNotFound       = 100
	codeCompareFailed     = 101
	codeNotFile           = 102
	codeNotDir            = 104
	codeNodeExists        = 105
	codeRootReadOnly      = 107
	codeDirNotEmpty       = 108
	codeUnauthorized      = 110
	codePrevValueRequired = 201
	codeTTLNaN            = 202
	codeIndexNaN          = 203
	codeInvalidField      = 209
	codeInvalidForm       = 210
	codeRefreshValue      = 211
	codeRefreshNeedsTTL   = 212
	codeInternal          = 300
	codeIndexCleared      = 401
)

// Clients match on these messages, so they are the protocol's to the letter.
var errorKinds = map[int]struct {
	status  int
	message string
}{
	codeKeyNotFound:       {http.StatusNotFound, "Key not found"},
	codeCompareFailed:     {http.StatusPreconditionFailed, "Compare failed"},
	codeNotFile:           {http.StatusForbidden, "Not a file"},
	codeNotDir:            {http.StatusBadRequest, "Not a directory"},
	codeNodeExists:        {http.StatusPreconditionFailed, "Key already exists"},
	codeRootReadOnly:      {http.StatusBadRequest, "Root is read only"},
	codeDirNotEmpty:       {http.StatusForbidden, "Directory not empty"},
	codeUnauthorized:      {http.StatusUnauthorized, "The request requires user authentication"},
	codePrevValueRequired: {http.StatusBadRequest, "PrevValue is Required in POST form"},
	codeTTLNaN:            {http.StatusBadRequest, "The given TTL in POST form is not a number"},
	codeIndexNaN:          {http.StatusBadRequest, "The given index in POST form is not a number"},
	codeInvalidField:      {http.StatusBadRequest, "Invalid field"},
	codeInvalidForm:       {http.StatusBadRequest, "Invalid POST form"},
	codeRefreshValue:      {http.StatusBadRequest, "Value provided on refresh"},
	codeRefreshNeedsTTL:   {http.StatusBadRequest, "A TTL must be provided on refresh"},
	codeInternal:          {http.StatusInternalServerError, "Raft Internal Error"},
	codeIndexCleared:      {http.StatusBadRequest, "The event in requested index is outdated and cleared"},
}

// Error is the body of every failed reply.
type Error struct {
	Code    int    `json:"errorCode"`
	Message string `json:"message"`
	Cause   string `json:"cause,omitempty"`
	Index   uint64 `json:"index"`
}

func newError(code int, cause string, index uint64) *Error {
	return &Error{Code: code, Message: errorKinds[code].message, Cause: cause, Index: index}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Cause) }
