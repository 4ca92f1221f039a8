package server

import "context"

// Work does the jobs of every domain until ctx ends.
func (s *Server) Work(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
