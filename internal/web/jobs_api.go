package web

import (
	"net/http"
	"strconv"
)

func (s *site) addJob(r *http.Request) (job, error) {
	var o order
	if err := decodeBody(r, &o); err != nil {
		return job{}, err
	}
	if err := s.check(o); err != nil {
		return job{}, err
	}
	return s.jobs.add(o)
}

func (s *site) namedJob(r *http.Request) (job, error) {
	for _, j := range s.jobs.list() {
		if strconv.FormatInt(j.ID, 10) == r.PathValue("id") {
			return j, nil
		}
	}
	return job{}, notFoundError("the job is no longer kept; run it again")
}

// cancelJob has capture cancel a resync, since that job only follows it.
func (s *site) cancelJob(r *http.Request) (job, error) {
	j, err := s.namedJob(r)
	switch {
	case err != nil || !j.Cancellable:
	case j.Action == resync:
		return s.jobs.add(order{Action: cancelResync, Table: j.Table, Sink: j.Sink})
	default:
		s.jobs.stop(j.ID)
	}
	return j, err
}

// differencePage is one page of the differences that a job has listed.
type differencePage struct {
	paging
	Differences []string `json:"differences"`
}

func (s *site) differences(r *http.Request) (page differencePage, _ error) {
	j, err := s.namedJob(r)
	page.Differences, page.paging = pageOf(j.differences, r.URL.Query())
	return page, err
}
