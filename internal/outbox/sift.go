package outbox

// Sift finds the guilty rows among n that a target has refused together. It sends
// them in order, in runs that grow while they pass, and rejects those that are
// refused alone. It returns how many it has dealt with.
func Sift(n int, send func(from, to int) error, guilty func(error) bool, reject func(row int, cause error) error) (done int, _ error) {
	for run := max(n/2, 1); done < n; {
		run = min(run, n-done)
		switch err := send(done, done+run); {
		case err == nil:
			done, run = done+run, 2*run
		case !guilty(err):
			return done, err
		case run > 1:
			run = max(run/4, 1)
		default:
			if err := reject(done, err); err != nil {
				return done, err
			}
			done++
		}
	}
	return done, nil
}
