package server

import (
	"errors"

	"github.com/rlsd/rlsd/internal/backends/redis"
	"github.com/rlsd/rlsd/internal/backends/redis/routing"
	"github.com/rlsd/rlsd/internal/decision"
	"github.com/rlsd/rlsd/internal/telemetry"
)

// causeOf sorts the reasons why a request was decided without Redis.
func causeOf(failure error) telemetry.Cause {
	switch {
	case errors.Is(failure, redis.ErrTimeout):
		return telemetry.Slow
	case errors.Is(failure, routing.ErrFull):
		return telemetry.Full
	case errors.Is(failure, routing.ErrOverloaded), errors.Is(failure, decision.ErrOverloaded):
		return telemetry.Overloaded
	default:
		return telemetry.Away
	}
}
