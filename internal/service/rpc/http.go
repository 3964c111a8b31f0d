package rpc

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/rlsd/rlsd/internal/descriptors"
	"github.com/rlsd/rlsd/internal/headers"
	"github.com/rlsd/rlsd/internal/service/bounds"
)

const (
	// maxValues bounds the values in a JSON body, which take far more memory decoded than as text.
	// The largest request has about 2 for each of its entries.
	maxValues = 150_000
	// valueSize is the memory of a decoded value, and statusSize that of a descriptor's answer.
	valueSize  = 192
	statusSize = 1 << 10
	// maxFirstSize is the most memory that a Content-Length gets before its bytes arrive.
	maxFirstSize = 2 << 10

	byteOrderMark = "\uFEFF"
)

// ReadBody reads a request's JSON whatever its Content-Type, since curl -d claims to send a form.
// It adds to claim all the memory that the call will need.
func ReadBody(w http.ResponseWriter, r *http.Request, claim *bounds.Claim) ([]byte, error) {
	firstSize := minGrowth
	if r.ContentLength > 0 {
		firstSize = int(min(r.ContentLength, maxFirstSize))
	}
	body, err := readAll(claim, http.MaxBytesReader(w, r.Body, MaxMessageSize), firstSize)
	if err != nil {
		return nil, bodyFailure(r.Context(), err)
	}
	values := countValues(body)
	if values > maxValues {
		bounds.Report(r.Context(), bounds.MessageSize)
		return nil, status.Errorf(codes.ResourceExhausted, "the body has over %d JSON values", maxValues)
	}
	if err := claim.Add(values*valueSize + min(values, descriptors.MaxDescriptors)*statusSize); err != nil {
		return nil, err
	}
	return bytes.TrimPrefix(body, []byte(byteOrderMark)), nil
}

// ReadJSON is [ReadBody] into a generated message.
func ReadJSON(w http.ResponseWriter, r *http.Request, claim *bounds.Claim, into proto.Message) error {
	body, err := ReadBody(w, r, claim)
	if err != nil {
		return err
	}
	if err := unmarshalJSON(body, into); err != nil {
		return Invalid("%v", err)
	}
	return nil
}

// bodyFailure returns the error for a body that could not be read.
func bodyFailure(ctx context.Context, err error) error {
	if _, isOver := errors.AsType[*http.MaxBytesError](err); isOver {
		return tooLarge(ctx, "body")
	}
	if os.IsTimeout(err) {
		bounds.ReportTimeout(ctx)
		return status.Errorf(codes.DeadlineExceeded, "the body did not arrive within %v", bounds.TransferTimeout)
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	if bounds.IsCutOff(ctx) {
		return status.Error(codes.Unavailable, err.Error())
	}
	return Invalid("%v", err)
}

// countValues counts the commas outside strings, which is one for nearly every item of a list or
// member of an object.
func countValues(text []byte) int {
	count := 0
	inString := false
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			inString = !inString
		case text[i] == '\\':
			i++ // an escaped quote does not end its string
		case text[i] == ',' && !inString:
			count++
		}
	}
	return count
}

// WriteJSON sends a response.
func WriteJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", headers.ContentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // an error means that nobody is listening
}

// HTTPStatus returns the HTTP status that stands for a gRPC error.
func HTTPStatus(err error) int {
	switch status.Code(err) {
	case codes.InvalidArgument:
		return http.StatusBadRequest
	case codes.NotFound:
		return http.StatusNotFound
	case codes.Unimplemented:
		return http.StatusMethodNotAllowed
	case codes.DeadlineExceeded:
		return http.StatusRequestTimeout
	case codes.ResourceExhausted:
		return http.StatusRequestEntityTooLarge
	case codes.Unavailable, codes.Canceled:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
