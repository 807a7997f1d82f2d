"""Responses that are whole distributions, and what trees and forests keep of them."""
