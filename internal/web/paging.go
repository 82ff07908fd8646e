package web

import (
	"net/url"
	"strconv"
)

const pageSize = 25

// paging says which part of a list an answer holds.
type paging struct {
	// Page counts from 1.
	Page  int `json:"page"`
	Size  int `json:"size"`
	Total int `json:"total"`
}

// askedPage is the first for anything but a page's number.
func askedPage(query url.Values) int {
	page, _ := strconv.ParseInt(query.Get("page"), 10, 32)
	return max(1, int(page))
}

// pagingOf takes the last page for one beyond it, as a list may have shrunk.
func pagingOf(page, total int) paging {
	last := max(1, (total+pageSize-1)/pageSize)
	return paging{Page: min(page, last), Size: pageSize, Total: total}
}

func (p paging) skipped() int { return (p.Page - 1) * p.Size }

func pageOf[T any](all []T, query url.Values) ([]T, paging) {
	p := pagingOf(askedPage(query), len(all))
	return append([]T{}, all[p.skipped():min(p.skipped()+p.Size, len(all))]...), p
}
