/* A stand-in for DIII-D's ptdata2(): fetch digitizer counts from a separate server and calibrate
   them. It has a name of its own so that a fixture can never reach a site's PTDATA service.
   Whoever evaluates it makes the fetch: the server for a thin client, else the client itself. */
public fun mdsbench_ptdata(in _pointname, in _shot)
{
  if (mdsconnect(getenv("MDSBENCH_PTDATA_SERVER")) < 0) abort();
  mdsvalue('TreeOpen("mdsbench_pt",' // trim(adjustl(text(_shot))) // ')');
  return (float(mdsvalue(_pointname)) * 0.00247);
}
